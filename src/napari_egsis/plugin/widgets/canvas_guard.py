"""Keep the canvas from crashing after a layer is removed.

vispy leaves OpenGL's vertex attributes enabled when it deletes their buffers, and some drivers,
Mesa among them, then read freed memory in the next frame. The docks remove layers often. vispy
enables what it needs before every draw, so switching all of them off is safe.
"""

from qtpy.QtWidgets import QOpenGLWidget, QWidget
from vispy.gloo import gl

_ATTRIBUTES = 16


def disable_vertex_attributes(inside: QWidget) -> None:
    """Disable the attributes in the canvas of the window that holds this widget."""
    while parent := inside.parentWidget():
        inside = parent
    for canvas in inside.findChildren(QOpenGLWidget):
        if canvas.isValid():
            canvas.makeCurrent()
            for attribute in range(_ATTRIBUTES):
                gl.glDisableVertexAttribArray(attribute)
