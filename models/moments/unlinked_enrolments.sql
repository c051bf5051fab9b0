{{ unlinked.define_record_view("enrolment") }}
