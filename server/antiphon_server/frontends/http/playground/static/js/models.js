// A view's menu of models.

import { setOptions } from "./dom.js";
import { server } from "./server.js";

/** Fill the menu with the models for a task, and return the chosen one if it can be called. */
export function chooseModel(select, task) {
  const models = server.models.filter((model) => model.task === task);
  const labels = models.map(({ name, ready }) => [name, ready ? name : `${name} (not ready)`]);
  setOptions(select, labels, "–");
  return models.find((model) => model.name === select.value);
}

export function canCall(model) {
  return server.state === "answering" && Boolean(model?.ready);
}

/** Why a view can't be used on a server that answers, if it can't. */
export function obstacle(model, job) {
  if (server.state !== "answering" || model?.ready) return null;
  if (!model) {
    return { title: `This server has no ${job} model`, text: "Add one to its configuration." };
  }
  return {
    title: `Waiting for ${model.name} to load`,
    text: "A first start downloads it, which can take minutes. If it has failed, Status says why.",
    tone: "busy",
  };
}
