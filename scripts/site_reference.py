"""Adjust what the site's Python reference shows. mkdocs.yml loads this as a griffe extension."""

import griffe


class Reference(griffe.Extension):
    def on_attribute_instance(self, *, attr, **_):
        """Show a setting's default value, instead of the call that declares the setting."""
        if attr.parent.path == "napari_egsis.settings.Settings":
            attr.value = attr.value.arguments[0]

    def on_instance(self, *, obj, **_):
        """griffe reads a type as Python code, so it would print "path-like" as a subtraction."""
        if obj.docstring:
            obj.docstring.value = obj.docstring.value.replace("path-like", "PathLike")
