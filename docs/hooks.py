"""Run by MkDocs. A link to a file of the repository works on its web page, but the site holds only docs/."""

import re
from pathlib import Path


def on_page_markdown(markdown, page, config, **_):
    """Leaves the text of such a link. One to a missing file stays a link, and so fails the build."""

    def unlinked(link):
        target = (Path(page.file.abs_src_path).parent / link[2]).resolve()
        return link[1] if target.exists() and not target.is_relative_to(config.docs_dir) else link[0]

    return re.sub(r"\[([^]]*)\]\((\.\./[^)#]*)\)", unlinked, markdown)
