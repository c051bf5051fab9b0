{{
    config(
        enabled=unlinked.is_publishing(),
        pre_hook="{{ unlinked.publish_during_build() }}",
    )
}}

select
    {{ unlinked.quote_literal(unlinked.get_setting("publish_to")) }} as published_to,
    '{{ invocation_id }}' as publication_id
