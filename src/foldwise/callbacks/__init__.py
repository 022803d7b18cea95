"""The callbacks that come with foldwise."""
