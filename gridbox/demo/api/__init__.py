"""The routes that the page's scripts call. Gradio's own events belong to a session, which reloads end."""
