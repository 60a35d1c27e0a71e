import { make } from "../shared/dom.js";

const FRAME_WIDTH = 960;

export class Webcam {
  session = null;

  constructor(button) {
    this.button = button;
  }

  get isOn() {
    return Boolean(this.session);
  }

  /** Hand each frame to `look`, and the next only when it has finished, until `stop` is called. */
  async run(look) {
    const session = {};
    this.setSession(session);
    let stream;
    try {
      stream = await openCamera();
      const video = make("video", { srcObject: stream, muted: true, playsInline: true });
      session.stream = stream;
      if (this.session === session) await video.play();
      while (this.session === session) {
        const frame = await capture(video);
        if (this.session === session) await look(frame);
      }
    } finally {
      release(stream);
      if (this.session === session) this.setSession(null);
    }
  }

  stop() {
    release(this.session?.stream);
    this.setSession(null);
  }

  setSession(session) {
    this.session = session;
    this.button.ariaPressed = this.isOn;
  }
}

async function openCamera() {
  try {
    return await navigator.mediaDevices.getUserMedia({
      video: { width: FRAME_WIDTH, facingMode: "environment" },
    });
  } catch {
    throw new Error("No camera could be opened. Allow it in the browser, on an https or localhost address.");
  }
}

function release(stream) {
  for (const track of stream?.getTracks() ?? []) track.stop();
}

async function capture(video) {
  await new Promise(requestAnimationFrame);
  const picture = make("canvas", { width: video.videoWidth || 1, height: video.videoHeight || 1 });
  picture.getContext("2d").drawImage(video, 0, 0);
  const blob = await new Promise((resolve) => picture.toBlob(resolve, "image/jpeg", 0.85));
  return { file: new File([blob], "webcam.jpg"), picture };
}
