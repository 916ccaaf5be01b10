"""The Flask app: the platforms' URLs, the dashboard, and the server that runs them."""
