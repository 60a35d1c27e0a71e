// The progress bar and the loss curve of a running training.
watch("value", () => {
  const { text, fraction, loss } = props.value;
  $("strong").textContent = text;
  Object.assign($("progress"), { hidden: fraction === null, value: fraction ?? 0 });
  $("figure").hidden = !loss;
  $("polyline").setAttribute("points", loss);
});
