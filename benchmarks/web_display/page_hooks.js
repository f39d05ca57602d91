// Runs in every document before its own scripts, and does what Android's WebView does outside the page.
(() => {
  const TEXT_INPUT_TYPES = ["text", "search", "email", "url", "tel", "password", "number"];
  const PICKER_INPUT_TYPES = ["date", "time"];
  let pickerElement = null;
  let isPickerRequested = false;

  // A blinking caret would cost two screenshots a second.
  const styleSheet = new CSSStyleSheet();
  styleSheet.replaceSync("* { caret-animation: manual !important }");
  document.adoptedStyleSheets = [styleSheet];

  const hasPicker = (element) =>
    element instanceof HTMLSelectElement
      ? !element.multiple && element.size <= 1
      : element instanceof HTMLInputElement && PICKER_INPUT_TYPES.includes(element.type) && !element.readOnly;

  const isTextField = (element) =>
    element instanceof HTMLTextAreaElement ||
    (element instanceof HTMLInputElement && TEXT_INPUT_TYPES.includes(element.type));

  const isEditable = (element) =>
    isTextField(element) ? !element.readOnly && !element.disabled : Boolean(element?.isContentEditable);

  // Chromium's desktop pickers are separate windows, which a screenshot omits. The display draws Android's instead.
  addEventListener("mousedown", (event) => hasPicker(event.target) && event.preventDefault(), true);
  addEventListener("click", (event) => {
    event.target.closest?.("a[target]")?.removeAttribute("target"); // a WebView has one window
    if (!hasPicker(event.target) || event.target.disabled) return;
    event.preventDefault();
    event.target.focus();
    [pickerElement, isPickerRequested] = [event.target, true];
  }, true);

  const describePicker = () => ({
    type: pickerElement.type,
    value: pickerElement.value,
    options: [...(pickerElement.options ?? [])]
      .filter((option) => !option.hidden)
      .map((option) => ({
        index: option.index,
        label: option.label,
        is_selected: option.selected,
        is_enabled: !option.disabled,
      })),
  });

  window.webViewHooks = {
    pollState() {
      const picker = isPickerRequested ? describePicker() : null;
      isPickerRequested = false;
      return { picker, has_text_focus: isEditable(document.activeElement) };
    },
    isEditableAt(x, y) {
      const { scale, offsetLeft, offsetTop } = visualViewport; // x and y are in dp
      const element = document.elementFromPoint(x / scale + offsetLeft, y / scale + offsetTop);
      return isEditable(element?.closest("label")?.control ?? element);
    },
    setPickerValue(value) {
      pickerElement[pickerElement.options ? "selectedIndex" : "value"] = value;
      for (const type of ["input", "change"]) pickerElement.dispatchEvent(new Event(type, { bubbles: true }));
    },
    getSelectedText() {
      return document.activeElement?.type === "password" ? "" : getSelection().toString();
    },
    revealFocusedField() {
      document.activeElement.scrollIntoViewIfNeeded();
    },
    waitForFrame() {
      return new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve)));
    },
  };
})();
