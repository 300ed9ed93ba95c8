import os

from tickwork.sdk import output

output("rows", int(os.environ["TICKWORK_INPUT_ROWS"]) - 2)
