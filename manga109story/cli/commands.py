"""The toolkit's commands. Each is the function of its name in the module given here."""

from manga109story.cli.runner import Command

COMMANDS = {
    "example": Command("manga109story.examples.books", "draw example books in Manga109's layout"),
    "build": Command("manga109story.building.run", "build the dataset from Manga109 or your own pages"),
    "cast": Command("manga109story.captioning.cast_command", "give each character an English name and a look"),
    "caption": Command("manga109story.captioning.run", "write a caption set with a multimodal model"),
    "import-captions": Command("manga109story.captioning.importing", "take captions that another pipeline wrote"),
    "check": Command("manga109story.checking.run", "score each caption against its picture"),
    "compare": Command(
        "manga109story.comparing.comparison", "score caption sets against the annotations and the pictures"
    ),
    "use": Command("manga109story.publishing.sets", "choose the default caption set"),
    "remove": Command("manga109story.publishing.sets", "set a caption set aside"),
    "restore": Command("manga109story.publishing.sets", "bring back a caption set that was removed"),
    "status": Command("manga109story.publishing.status", "show the books, the caption sets and their coverage"),
    "stats": Command("manga109story.publishing.stats", "count the books, pages, panels, captions and characters"),
    "show": Command("manga109story.picture", "draw a row's panels, order, speakers and mask"),
    "review": Command("manga109story.reviewing.server", "browse and correct the dataset in a local web page"),
    "link": Command("manga109story.publishing.loader", 'make load_dataset("manga109story") work in this folder too'),
    "export": Command("manga109story.publishing.export", "write a self-contained dataset folder"),
    "shards": Command("manga109story.publishing.shards", "write WebDataset shards for training"),
    "pack": Command("manga109story.sharing.packs", "write a caption set to a file that holds nothing of Manga109"),
    "unpack": Command("manga109story.sharing.packs", "restore a packed caption set on this build"),
    "clean": Command("manga109story.publishing.clean", "free the space that only older builds use"),
}
