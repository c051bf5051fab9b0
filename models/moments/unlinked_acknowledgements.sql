{{ unlinked.define_record_view("acknowledgement") }}
