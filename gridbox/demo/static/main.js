// Starts the page inside `root`, which holds the markup of the .html files.
import { DetectTab } from "./detect/detect.js";
import { untilAnswered } from "./shared/api.js";
import { drawIcons } from "./shared/icons.js";
import { attempt } from "./shared/notice.js";
import { Tabs } from "./shared/tabs.js";
import { showAccount } from "./teach/account.js";
import { TeachTab } from "./teach/teach.js";

export function start(root) {
  drawIcons(root);
  // Only its own button opens Gradio's view of the API. test_page_detect.py fails if that button changes.
  root.querySelector(".api").onclick = () => document.querySelector("footer .show-api").click();
  return attempt(async () => {
    const settings = await untilAnswered("settings");
    const tabs = new Tabs(root);
    const detect = new DetectTab(root.querySelector("#detect"), settings);
    const teach = new TeachTab(root.querySelector("#teach"), settings, {
      onModels: (numbers) => detect.offerTrained(numbers),
      onUse: (number, photo) => {
        detect.useTrained(number, photo);
        tabs.open("detect");
      },
    });
    showAccount(root.querySelector(".account"), settings.account);
    tabs.start({ detect, teach }, settings.storage.folder ? "teach" : "detect");
  });
}
