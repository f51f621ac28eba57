"""Figures as a reader of the report saves them."""

from xml.etree import ElementTree


def save(page, figure):
    with page.expect_download() as download:
        figure.get_by_role("button", name="Save as SVG").click()
    assert download.value.suggested_filename.endswith(".svg")
    return ElementTree.parse(download.value.path()).getroot()


def texts(svg, tag):
    return [part.text for part in svg.findall(f".//{{*}}{tag}")]


def cells(grid, component):
    """The row of a grid, by the headings of its columns."""
    columns = [texts(heading, "title")[0] for heading in grid.findall(".//*[@class='column']")]
    row = [texts(cell, "text")[0] for cell in grid.findall(f".//*[@data-row='{component}']")]
    return dict(zip(columns, row, strict=True))


def assert_all_are_whole(page, component):
    """Each figure outside the cards, and on one card, has its axes and legend, and refers to nothing else."""
    figures = page.locator(f"section:not(.card) figure, #{component} figure").all()
    assert len(figures) >= 3
    for figure in figures:
        svg = save(page, figure)
        assert svg.tag == "{http://www.w3.org/2000/svg}svg" and svg.get("font-family")
        assert len(svg.findall(".//*[@class='tick']")) >= 2
        assert len(svg.findall(".//*[@class='axis-label']")) >= 2
        assert texts(svg.find(".//*[@class='legend']"), "text")
        for part in svg.iter():
            assert part.get("href", "data:").startswith("data:")
            assert not {"NaN", "undefined", "Infinity"} & {*part.attrib.values(), part.text}
        # Chromium drops the eleventh download of a second.
        page.wait_for_timeout(120)
