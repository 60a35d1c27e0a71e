// The model folder's report.html, in a frame that can run nothing.
watch("value", () => Object.assign($("iframe"), { srcdoc: props.value.page, hidden: false }));
