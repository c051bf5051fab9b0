{{ unlinked.define_record_view("window") }}
