{{ unlinked.define_record_view("source") }}
