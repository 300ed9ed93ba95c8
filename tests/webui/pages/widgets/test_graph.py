import itertools
import random
import re

import pytest

from tickwork.spec.steps import Step
from webui.pages.widgets import graph, graph_layout


def steps_of(after):
    return [Step(name=name, command="true", after=earlier) for name, earlier in after.items()]


@pytest.mark.parametrize("seed", range(5))
def test_arrows_lead_right_and_nothing_overlaps(seed):
    chance = random.Random(seed)
    names = [f"s{number}" for number in range(30)]
    after = {
        name: chance.sample(names[:index], min(index, chance.randrange(3)))
        for index, name in enumerate(names)
    }

    layout = graph_layout.arrange(after, graph_layout.depths(after))

    arrows = {(start.step, end.step) for start, end in layout.links if layout.is_box(end)}
    assert arrows == {(earlier, name) for name in names for earlier in after[name]}
    assert all(end.column == start.column + 1 for start, end in layout.links)
    for one, other in itertools.combinations(layout.middle_of, 2):
        if one.column == other.column:
            room = graph_layout.BOX_HEIGHT / 2 * (layout.is_box(one) + layout.is_box(other))
            assert abs(layout.middle_of[one] - layout.middle_of[other]) > room


def test_states_are_words_and_links():
    marks = {"a": graph.Mark("failed", "?child=1&x", "<2s>")}

    drawn = graph.draw(steps_of({"a": [], "b": ["a"]}), marks, selected="a")

    assert '<a href="?child=1&amp;x" data-step="a" aria-current="true">' in drawn
    assert "Failed · &lt;2s&gt;" in drawn
    assert "<title>b, after a</title>" in drawn
    assert "Showing" not in drawn


def test_a_huge_graph_shows_its_trouble_and_says_what_it_leaves_out():
    after = {f"s{n}": [f"s{m}" for m in range(max(0, n - 9), n)] for n in range(5000)}

    drawn = graph.draw(steps_of(after), {"s4000": graph.Mark("failed", "?child=1")})

    names = re.findall(r'class="step-name"[^>]*>(\w+)', drawn)
    assert len(names) == graph.MAX_STEPS
    assert {"s0", "s3999", "s4000"} <= set(names)
    assert "Showing 120 of 5,000 steps" in drawn
    assert len(drawn) < 200_000
