"""What the user sees of the debugger: the pause bar, the breakpoints and the forms that change a step."""
