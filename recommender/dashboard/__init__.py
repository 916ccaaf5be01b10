"""What a lead sees: the facts about a workspace's projects, and the pages that show them."""
