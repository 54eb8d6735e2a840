// Gives a function a case's fields by name, as Python's keyword arguments do.
const TOKEN = /\/\*[^]*?\*\/|\/\/.*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`(?:\\.|[^`\\])*`|[\p{ID_Continue}$]+|=>|\S/gu;

// Returns the first token of each parameter: its name, or "{" for one that is destructured.
function parametersOf(callable) {
  const parameters = [];
  let [depth, previous] = [0, ""];
  for (const [token] of Function.prototype.toString.call(callable).matchAll(TOKEN)) {
    if (/^\/[*/]/.test(token)) continue;
    if (depth === 0 && token === "=>") return [previous];
    if (depth === 1 && token === ")") break;
    if (depth === 1 && (previous === "(" || previous === ",")) parameters.push(token);
    depth += "([{".includes(token) - ")]}".includes(token);
    previous = token;
  }
  return parameters;
}

// A parameter gets the field or the tool of its name. The other fields go, as one object, to a destructured
// parameter. Where that does not fit, the first parameter gets the whole input.
export function argumentsFor(callable, fields, tools) {
  const parameters = parametersOf(callable);
  const named = parameters.filter((name) => Object.hasOwn(fields, name));
  const others = Object.entries(fields).filter(([name]) => !named.includes(name));
  const given = parameters.map((name) => [fields, tools].find((each) => Object.hasOwn(each, name))?.[name]);
  if (parameters.includes("{")) {
    given[parameters.indexOf("{")] = Object.fromEntries(others);
  } else if (others.length) {
    if (named.length && parameters.filter((name) => !Object.hasOwn(tools, name)).length > 1) {
      throw new Error(`${callable.name}(${parameters.join(", ")}) has no parameter '${others[0][0]}'`);
    }
    given[0] = fields;
  }
  return given;
}
