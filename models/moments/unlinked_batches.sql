{{ unlinked.define_record_view("ledger") }}
