{{ unlinked.define_record_view("moments") }}
