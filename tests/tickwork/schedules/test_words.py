import pytest

from tickwork.schedules import Cron

DESCRIPTIONS = {
    "* * * * *": "Every minute",
    "*/15 * * * *": "Every 15 minutes",
    "0,20,40 * * * *": "Every 20 minutes",
    "*/35 * * * *": "At minutes 0 and 35 of every hour",
    "*/90 * * * *": "Every hour, on the hour",
    "17 * * * *": "At minute 17 of every hour",
    "1/2 * * * *": "At minutes 1, 3, 5 and so on to 59 of every hour",
    "30 2 * * *": "At 02:30 every day",
    "0 */5 * * *": "At 00:00, 05:00, 10:00, 15:00 and 20:00 every day",
    "30 */2 * * *": "Every 2 hours from 00:30 to 22:30, every day",
    "0-30 9 * * *": "Every minute from 09:00 to 09:30, every day",
    "*/15 9-17 * * 1-5": "Every 15 minutes from 09:00 to 17:45, Monday to Friday",
    "*/10 23-1 * * *": "Every 10 minutes from 00:00 to 01:50 and from 23:00 to 23:50, every day",
    "*/10 */6 * * *": "Every 10 minutes during hours 0, 6, 12 and 18, every day",
    "5,35 */6 * * *": "At minutes 5 and 35 of hours 0, 6, 12 and 18, every day",
    "* * * * * *": "Every second",
    "*/45 * * * * *": "At seconds 0 and 45 of every minute",
    "*/5 0 * * * ?": "Every 5 seconds during minute 0 of every hour",
    "30 */30 * * * ?": "At second 30 of minutes 0 and 30 of every hour",
    "30 15 10 * * ?": "At 10:15:30 every day",
    "0 9 * * 1-5": "At 09:00, Monday to Friday",
    "0 9 * * FRI-MON": "At 09:00, Friday to Monday",
    "0 9 * * 0,6": "At 09:00 on Saturdays and Sundays",
    "0 9 * 6 *": "At 09:00, every day in June",
    "0 9 * * 1,5L": "At 09:00 on Mondays and on the last Friday of every month",
    "0 9 * 3 2#2": "At 09:00 on the second Tuesday of March",
    "0 9 1,12,23 1,7 *": "At 09:00 on the 1st, 12th and 23rd of January and July",
    "0 9 31 * *": "At 09:00 on the 31st of every month that is long enough",
    "0 9 L-1,L * *": "At 09:00 on the 2nd-to-last day and the last day of every month",
    "0 9 15W * *": "At 09:00 on the weekday nearest the 15th of every month",
    "0 9 LW * *": "At 09:00 on the last weekday of every month",
    "0 9 13 * 5": "At 09:00 on the 13th of every month, and also on Fridays",
    "0 9 13 2 5": "At 09:00 on the 13th of February, and also on Fridays in February",
    "0 9 1-31 * MON": "At 09:00 every day",
    "0 9 */2 * MON": (
        "At 09:00 on the odd-numbered days of every month, but only if that day is a Monday"
    ),
    "0 0 0 1 1 ? 2028,2030": "At 00:00 on the 1st of January, in 2028 and 2030",
    "0 0 0 1 1 ? 2028/4": "At 00:00 on the 1st of January, every 4 years from 2028",
}


@pytest.mark.parametrize("expression", DESCRIPTIONS)
def test_an_expression_is_described_by_what_it_does(expression):
    assert Cron(expression).describe() == DESCRIPTIONS[expression]
