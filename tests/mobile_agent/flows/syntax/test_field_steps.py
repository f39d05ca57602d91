"""The short wordings for text fields, on the virtual phone."""


def test_change_and_clear_replace_the_text_of_a_field(run_task, phone):
    flow = (
        'Open Notes\nTap "New note"\nType "Tea" into "Title"\nChange "Title" to "Milk"\n'
        'Assert the "Title" field is "Milk"\nClear "Title"\nAssert the "Title" field is empty'
    )
    result = run_task(phone, flow)
    assert result.ok, result.message


def test_clear_fails_on_an_element_that_is_no_text_field(run_task, phone):
    result = run_task(phone, 'Open Notes\nClear "Travel plans"')
    assert result.status == "failed"
    assert "no field took the focus" in result.message
