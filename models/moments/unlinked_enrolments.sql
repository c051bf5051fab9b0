{{ unlinked.define_record_view("enrollment") }}
