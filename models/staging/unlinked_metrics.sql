{% call unlinked.define_staging_model() %} {{ unlinked.select_metric_definitions(ref("unlinked", "unlinked_experiments")) }} {% endcall %}
