# yaml-language-server: $schema=../crew.schema.json
description: An assistant that keeps your to-do list in a file.
questions: # suggested in the empty chat
  - Add "buy milk" to my list.
  - What is on my list?

# Python files whose functions agents may call. Paths start from the folder above `crews`.
modules: [functions/todo.py]

# This crew names no model, so it uses AXCREW_MODEL, else the one picked in the app, else that of a
# provider whose key is set, else the embedded one. To name one:
# defaults:
#   provider: ollama
#   ai: { model: qwen3 }

crew:
  - name: Assistant
    description: Keeps the user's to-do list. # what other agents are told of it
    definition: >- # its instructions
      You keep the user's to-do list. Call add_todo to add an item, and list_todos to read the list.
      Then answer briefly.
    signature: "message:string -> reply:string" # typed inputs and outputs; try adding `, count:number`
    functions: [add_todo, list_todos]
    readOnly: [list_todos] # changes nothing, so a fork runs it again without asking
    # agents: [Poet]   # call Poet as a tool, and go on with its answer
    # handoffs: [Poet] # or let Poet take over the conversation

  # - name: Poet
  #   description: Writes a short poem.
