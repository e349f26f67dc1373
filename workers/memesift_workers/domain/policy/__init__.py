"""Named rules in CEL, over the facts of one meme. Nothing here touches the store."""
