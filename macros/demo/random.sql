{# One of eight reproducible uniform variates, by `index`, in the 128 bits of `md5_number(...)`. #}
{% macro generate_demo_uniform(bits, index) -%}
    ((cast(({{ bits }} >> {{ 16 * index }}) & 65535 as int) + 0.5) / 65536)
{%- endmacro %}

{# A log-normal variate with median 1, from the uniform variates `index` and `index` + 1. #}
{% macro generate_demo_lognormal(bits, index, sigma) -%}
    exp(
        {{ sigma }}
        * sqrt(-2 * ln({{ unlinked.generate_demo_uniform(bits, index) }}))
        * cos(2 * pi() * {{ unlinked.generate_demo_uniform(bits, index + 1) }})
    )
{%- endmacro %}
