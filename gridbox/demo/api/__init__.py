"""The routes that the page's JavaScript calls. Gradio's own events belong to a session, which a reload ends."""
