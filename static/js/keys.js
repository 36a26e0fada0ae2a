// Which key presses are not the page's shortcuts.

// Many keyboards type brackets with AltGr, which reads as Ctrl and Alt together.
export const isCommand = (event) => event.metaKey || (event.ctrlKey && !event.altKey);

export const isTyping = (event) => event.target.matches("select, textarea, input:not([type=radio], [type=checkbox], [type=range])");
