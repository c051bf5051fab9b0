{{ unlinked.define_moment_table("subset") }}
