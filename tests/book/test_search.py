"""The search page, from file:// in Chromium."""

from urllib.parse import urlencode

import pytest

from tests.book.pages import leads_somewhere


def search(page, built, query):
    page.goto(f"{(built / 'search.html').as_uri()}?{urlencode({'q': query})}")
    page.locator(".search-summary:not(:empty)").wait_for()
    return page.locator("#search-results li")


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("bank conflict", ["Glossary > bank conflict", "together > Bank conflicts"]),
        ("divergence", ["Glossary > divergence", "Threads, warps and blocks > Divergence"]),
        ("--time-limit", ["grade > --time-limit"]),
        ("exit code", ["exit code", "> Exit status"]),
        ("Occupancy", ["Glossary > occupancy", "for each thread > Occupancy"]),
        ("coales", ["Glossary > coalescing", "> Sectors and coalescing"]),
        ("Brent", ["Stage 7"]),
    ],
)
def test_search_ranks_the_definition_first_with_an_excerpt(built, page, query, first):
    results = search(page, built, query)
    for rank, title in enumerate(first):
        assert title in results.nth(rank).locator("a").inner_text()
        assert len(results.nth(rank).locator(".context").inner_text()) > 20
        assert results.nth(rank).locator(".highlighted").count()
    assert all(map(leads_somewhere, results.locator("a").evaluate_all("a => a.map(x => x.href)")))


def test_a_search_result_opens_with_its_words_highlighted(built, page):
    search(page, built, "bank conflict").nth(1).locator("a").click()
    page.locator("#bank-conflicts .highlighted").first.wait_for()


@pytest.mark.parametrize("query", ["zzzzqq", "<img src=x>zzzzqq", "--", "the"])
def test_a_search_may_find_nothing(built, page, query):
    assert search(page, built, query).count() == 0
