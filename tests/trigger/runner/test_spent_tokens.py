from trigger.runner.spent_tokens import SpentTokens


def test_the_last_fifty_thousand_are_remembered_and_not_many_more():
    spent = SpentTokens()
    for number in range(60_001):
        spent.add(str(number))

    assert [number for number in range(60_002) if str(number) in spent] == [*range(10_000, 60_001)]
