"""Write a bundle's model card, in Markdown, from its manifest."""

from memesift_models.bundles.manifest import Manifest


def model_card(manifest: Manifest) -> str:
    encoders = manifest.encoders
    picture = f"{encoders.picture} at {encoders.picture_side} px" if encoders.picture else "none"
    text = encoders.text
    if encoders.text_reader != "transformer":
        text = f"{encoders.text_reader}, on the tokens of {text}"
    lines = [f"# {manifest.version}", "", manifest.about, ""]
    lines += [f"Picture encoder: {picture}. Text encoder: {text}.", "", "## Scores", ""]
    lines += ["On examples that the head never learned from, with copies kept on one side.", ""]
    lines += ["| Head | Reads | Data | Scores |", "|---|---|---|---|"]
    for head in manifest.heads:
        by_source: dict[str, list[str]] = {}
        for name, value in manifest.scores.items():
            owner, source, measure = name.split("/")
            if owner == head.name:
                by_source.setdefault(source, []).append(f"{measure} {value:.3f}")
        for source, scores in (by_source or {"": ["not scored"]}).items():
            reads = head.reads.replace("_", " ")
            lines.append(f"| `{head.name}` | {reads} | {source} | {', '.join(scores)} |")
    failures = manifest.known_failures or ("None is recorded. Try it with `memesift evaluate`.",)
    lines += ["", "## Known failures", "", *(f"- {failure}" for failure in failures)]
    lines += ["", "## Data and terms", "", "| Data | Source | Terms |", "|---|---|---|"]
    lines += [f"| {each.data} | {each.source} | {each.terms} |" for each in manifest.credits]
    return "\n".join(lines) + "\n"
