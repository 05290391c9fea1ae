import type { NotJson } from "./not-json.js";

// Each type here wraps a parameter's type. It resolves to that type if the call is valid, and otherwise to an error
// message, which the compiler quotes: `Type 'X' is not assignable to type '"The message."'`.

type Unless<Sentence, Otherwise> = [Sentence] extends [never] ? Otherwise : Sentence;

export type StepResult<Result> = Unless<NotJson<Awaited<Result>, "result">, Result>;

export type PureResult<Result> = Unless<
  unknown extends Result
    ? never
    : Result extends PromiseLike<unknown>
      ? "This function must be synchronous. Asynchronous work belongs in a step."
      : NotJson<Result, "result">,
  Result
>;

type NoFields<Value, Subject extends string> = unknown extends Value
  ? never
  : Value extends string | number | boolean | null | undefined | readonly unknown[]
    ? `assign adds the fields of one object to another, but the ${Subject} is not an object.`
    : never;

export type AssignResult<Payload, Result> = Unless<
  NoFields<Payload, "payload"> | NoFields<Awaited<Result>, "result">,
  StepResult<Result>
>;

type Mismatch<Given, Wanted, Field extends keyof Wanted = keyof Wanted> = Field extends string
  ? Given extends Pick<Wanted, Field>
    ? never
    : Field extends keyof Given
      ? `its field ${Field} has the wrong type`
      : `it lacks the field ${Field}`
  : never;

type Misfit<Given, Wanted, Subject extends string> = [Given] extends [Wanted]
  ? never
  : `${Subject}: ${Unless<
      [Given, Wanted] extends [object, object] ? Mismatch<Given, Wanted> : never,
      "it has the wrong type"
    >}.`;

/** `Otherwise`, if the payload may be sent to a workflow that takes `Input`. */
export type ChildInput<Payload, Input, Otherwise> = Unless<
  Misfit<Payload, Input, "The payload does not fit the child workflow's input">,
  Otherwise
>;

/** `Otherwise`, if one iteration's `Output` may be the next one's `Input`. */
export type NextIteration<Output, Input, Otherwise> = Unless<
  Misfit<Output, Input, "The loop body's result does not fit the next iteration's input">,
  Otherwise
>;

export type SignalName<Name, Declared> = Name extends Declared
  ? Name
  : `${Name & string} is not among the signals that this workflow declares.`;

export type ChosenPorts<Chosen, Port> = Unless<
  Exclude<Chosen extends readonly (infer Each)[] ? Each : Chosen, Port | null | undefined> extends infer Stray
    ? Stray extends unknown
      ? `${Stray extends string ? (string extends Stray ? "An arbitrary string" : Stray) : "The result"} is not one of this node's ports.`
      : never
    : never,
  Chosen
>;

export type Discriminant = string | number | boolean;

export type SwitchCases<Cases extends readonly Discriminant[], Possible, Otherwise> = Unless<
  | `${Exclude<Cases[number], Possible>} is not a value that this field can have.`
  | ([Otherwise] extends [never] ? Uncovered<Exclude<Possible, Cases[number]>> : never),
  Cases
>;

type Uncovered<Value> = Value extends Discriminant
  ? string extends Value
    ? "This field can be any string, so the switch needs an otherwise port."
    : number extends Value
      ? "This field can be any number, so the switch needs an otherwise port."
      : `The switch has no case for ${Value}. Add it, or name an otherwise port.`
  : "This field can be absent, so the switch needs an otherwise port.";
