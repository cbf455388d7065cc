import { LoaderCircle, type LucideIcon } from "lucide-react";
import { type ComponentProps, type ReactNode, type SyntheticEvent, useId } from "react";

interface ButtonProps extends ComponentProps<"button"> {
  icon?: LucideIcon;
  look?: "primary" | "quiet" | "danger";
  isBusy?: boolean;
}

/** One that is off can still hold the focus, which a browser would otherwise drop. */
export function Button({ icon: Icon, look, isBusy, disabled, onClick, children, ...rest }: ButtonProps): ReactNode {
  const isOff = isBusy === true || disabled;
  return (
    <button
      type="button"
      className={`button ${look ?? ""}`}
      aria-disabled={isOff}
      onClick={isOff ? (event) => event.preventDefault() : onClick}
      {...rest}
    >
      {isBusy ? <Spinner /> : Icon && <Icon />}
      {children}
    </button>
  );
}

export function IconButton({ label, look = "quiet", ...rest }: ButtonProps & { label: string }): ReactNode {
  return <Button className={`button square ${look}`} aria-label={label} title={label} {...rest} />;
}

export function Spinner(): ReactNode {
  return <LoaderCircle className="spin" />;
}

interface FieldProps {
  label: string;
  hint?: ReactNode;
  /** Gets what ties the control to its label and its hint. */
  children: (ties: { id: string; "aria-describedby"?: string }) => ReactNode;
}

export function Field({ label, hint, children }: FieldProps): ReactNode {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {children({ id, "aria-describedby": hint ? `${id}hint` : undefined })}
      {hint && <small id={`${id}hint`}>{hint}</small>}
    </div>
  );
}

interface TextProps extends Omit<ComponentProps<"input">, "onChange" | "children"> {
  label: string;
  hint?: ReactNode;
  onChange: (text: string) => void;
}

export function TextField({ label, hint, onChange, ...rest }: TextProps): ReactNode {
  return (
    <Field label={label} hint={hint}>
      {(ties) => (
        <input
          autoComplete="off"
          autoCapitalize="off"
          spellCheck={false}
          onChange={(event) => onChange(event.target.value)}
          {...ties}
          {...rest}
        />
      )}
    </Field>
  );
}

export function LinesField({
  label,
  hint,
  value,
  rows = 4,
  placeholder,
  onChange,
}: TextProps & { rows?: number }): ReactNode {
  return (
    <Field label={label} hint={hint}>
      {(ties) => (
        <textarea
          className="mono"
          spellCheck={false}
          {...{ value, rows, placeholder }}
          onChange={(event) => onChange(event.target.value)}
          {...ties}
        />
      )}
    </Field>
  );
}

interface ChoiceProps<T> {
  label: string;
  hint?: ReactNode;
  value: T;
  options: (readonly [value: T, name: string])[];
  onChange: (value: T) => void;
}

export function SelectField<T extends string>({ label, hint, value, options, onChange }: ChoiceProps<T>): ReactNode {
  return (
    <Field label={label} hint={hint}>
      {(ties) => (
        <select value={value} onChange={(event) => onChange(event.target.value as T)} {...ties}>
          {options.map(([value, name]) => (
            <option key={value} value={value}>
              {name}
            </option>
          ))}
        </select>
      )}
    </Field>
  );
}

/** A few options, all in view. */
export function Segments<T extends string>({ label, value, options, onChange }: ChoiceProps<T>): ReactNode {
  return (
    <div className="segments" role="group" aria-label={label}>
      {options.map(([own, name]) => (
        <button key={own} type="button" aria-pressed={own === value} onClick={() => onChange(own)}>
          {name}
        </button>
      ))}
    </div>
  );
}

export function Checkbox({
  label,
  checked,
  disabled,
  onChange,
}: {
  label: string;
  checked: boolean;
  disabled?: boolean;
  onChange: (is: boolean) => void;
}): ReactNode {
  return (
    <label className="checkbox">
      <input type="checkbox" {...{ checked, disabled }} onChange={(event) => onChange(event.target.checked)} />
      {label}
    </label>
  );
}

export function Form({
  onSubmit,
  className = "stack",
  children,
}: {
  onSubmit: () => void;
  className?: string;
  children: ReactNode;
}): ReactNode {
  const submit = (event: SyntheticEvent): void => {
    event.preventDefault();
    // React would pass it on to a form around a dialog.
    event.stopPropagation();
    onSubmit();
  };
  return (
    <form className={className} onSubmit={submit}>
      {children}
    </form>
  );
}
