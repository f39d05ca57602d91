// Adapts a MiniWoB++ page to a phone, and starts one episode without a timer. SEED is defined before this script.
addEventListener("load", () => setTimeout(() => {
  const scale = screen.width / 160;
  document.head.insertAdjacentHTML("beforeend", `
    <meta name="viewport" content="width=160, initial-scale=${scale}, minimum-scale=${scale}">
    <style>
      body { background: white }
      body, input, button, select { font-family: Arial, "Liberation Sans", "Nimbus Sans", sans-serif }
      #reward-display, #click-canvas, #sync-task-cover, body.ended > :not(#receipt) { display: none !important }
      #receipt { padding: 60px 10px; font-size: 9px; text-align: center }
      .ui-slider, .ui-sortable-handle, .ui-draggable-handle { touch-action: none }
    </style>`);
  document.title = "Tasks";

  // jQuery UI handles only mouse events, so mobile sites that use it convert touches, as Touch Punch does.
  let mouseTarget = null;
  const mouseEventTypes = { pointerdown: "mousedown", pointermove: "mousemove", pointerup: "mouseup" };
  for (const [pointerType, mouseType] of Object.entries(mouseEventTypes)) {
    addEventListener(pointerType, (event) => {
      if (pointerType === "pointerdown") {
        mouseTarget = event.target.closest(".ui-slider, .ui-sortable-handle, .ui-draggable-handle") && event.target;
      }
      if (!mouseTarget) return;
      event.preventDefault();
      const { clientX, clientY, buttons } = event;
      const options = { clientX, clientY, buttons, bubbles: true, cancelable: true, view: window };
      (mouseTarget.isConnected ? mouseTarget : document).dispatchEvent(new MouseEvent(mouseType, options));
    });
  }

  Math.seedrandom(SEED);
  core.startEpisodeReal();
  clearTimeout(core.EP_TIMER);
  core.clearTimer();
  const utterance = core.getUtterance();
  window.instruction = utterance.utterance ?? utterance;

  // `endEpisode` calls this to cover the page. The first reward is stored, so restarting the app is no second attempt.
  core.startEpisode = () => {
    localStorage.reward ??= WOB_RAW_REWARD_GLOBAL;
    document.activeElement.blur();
    document.body.classList.add("ended");
    document.body.insertAdjacentHTML(
      "beforeend",
      '<div id="receipt"><h2>Thank you</h2>Your input has been received.</div>',
    );
  };
  if (localStorage.reward !== undefined) core.startEpisode();
}));
