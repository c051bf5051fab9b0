{% call unlinked.define_staging_model() %} {{ unlinked.select_experiment_definitions() }} {% endcall %}
