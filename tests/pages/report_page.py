"""What a person does in a report."""

import re

TOTALS = ("flops", "peak_bytes", "weight_bytes", "bytes")


def type_sizes(browser, **sizes):
    names = browser.texts(".sizes code")
    for name, size in sizes.items():
        browser.retype(browser.find_all(".sizes input")[names.index(name)], str(size))


def total(browser, name):
    return int(re.sub(r"\D", "", browser.text(f"#total-{name} .exact")))


def totals(browser):
    return {name: total(browser, name) for name in TOTALS}


def library_totals(result, sizes):
    return {name: getattr(result.cost_at(sizes), name) for name in TOTALS}
