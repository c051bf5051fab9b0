{% call unlinked.define_staging_model() %} {{ unlinked.select_variant_definitions() }} {% endcall %}
