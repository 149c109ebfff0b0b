import numpy as np
import pytest
from trial_files import HEADER, read_text_as_trials


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,234", "812,5"], [1.234, 812.5]),
        (["1.234,5", "1.234", "812,5"], [1234.5, 1234, 812.5]),
        (["1,234", "812"], [1234, 812]),
        (["1.234", "812"], [1234, 812]),
        (["640.125", "812"], [640.125, 812]),
        (["1,234.5", "1,234"], [1234.5, 1234]),
        (["1 234,5", "NA", "1e3"], [1234.5, np.nan, 1000]),
    ],
)
def test_the_rest_of_a_column_shows_what_a_comma_means(tmp_path, cells, numbers):
    rows = "".join(f'p,s{n},1,"{cell}"\n' for n, cell in enumerate(cells))
    np.testing.assert_equal(
        read_text_as_trials(tmp_path, f"{HEADER}rt_ms\n{rows}")["rt_ms"].tolist(), numbers
    )
