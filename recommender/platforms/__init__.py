"""One folder for each platform, with its messages, routes, API client, export format and remote base."""
