// Requests to the server.

const PATIENCE = 120_000; // milliseconds after which a request counts as unanswered, unless it moves files

let projectId = null;

/** The server answered, and said no. Any other error means that it could not be reached. */
export class Refusal extends Error {
  /** `rows` are those of a conflict, each as "table/id". */
  constructor(status, message, rows = null) {
    super(message);
    Object.assign(this, { status, rows });
  }
}

export async function request(path, body) {
  // With the project's id, a server that was restarted on another folder refuses this page's work.
  const headers = projectId ? { "X-Project": projectId } : {};
  const options = { headers, signal: body instanceof Blob ? null : AbortSignal.timeout(PATIENCE) };
  if (body instanceof Blob) {
    Object.assign(options, { method: "POST", body });
  } else if (body !== undefined) {
    headers["Content-Type"] = "application/json";
    Object.assign(options, { method: "POST", body: JSON.stringify(body) });
  }
  const response = await fetch(`api/${path}`, options);
  if (response.ok) return response;
  const answer = await response.json().catch(() => ({}));
  throw new Refusal(response.status, answer.detail ?? `the server answered ${response.status}`, answer.rows);
}

export async function json(path, body) {
  return (await request(path, body)).json();
}

export async function loadProject() {
  const project = await json("project");
  projectId = project.id;
  return project;
}

export function explain(error) {
  return error instanceof Refusal ? error.message : "The server cannot be reached.";
}

export function newKey() {
  return [...crypto.getRandomValues(new Uint8Array(16))].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}
