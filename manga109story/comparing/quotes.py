from manga109story.language.quotes import fold as fold
