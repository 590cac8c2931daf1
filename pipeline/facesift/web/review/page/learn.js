// While the server learns, this says how far it has come.

if ($("step")) {
  keepDoing(async () => {
    const { step } = await askFor("learn");
    if (step) $("step").textContent = step;
    else location.reload();
  }, 1000);
}
