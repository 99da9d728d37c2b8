from aftermath.spec.credits import ImageryCredit, credit_entries

EARLIER = "Footprints credit: © Mappers\nImagery credit: A; B\nImagery licence: CC0\nModel: old"


def test_the_earlier_imagery_keeps_its_credit_only_while_its_grades_are_kept():
    later = ImageryCredit("New\nmaker", "CC0")
    for keeps_grades, credit in ((True, "A; B; New maker"), (False, "New maker")):
        assert credit_entries(EARLIER, later, keeps_grades) == {
            "Footprints credit": "© Mappers",
            "Imagery credit": credit,
            "Imagery licence": "CC0",
        }
