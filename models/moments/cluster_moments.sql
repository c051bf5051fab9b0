{{ unlinked.define_moment_table("cluster") }}
