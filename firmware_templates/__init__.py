"""All generated C and assembly text, as Jinja templates."""
