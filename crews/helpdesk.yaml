description: A shop's help desk. It routes by a typed output, asks for a missing order number, and needs your approval to refund.
questions:
  - Where is order 1002?
  - My teapot came smashed. I want my money back.
  - How long do I have to return something?
modules: [crews/functions/helpdesk.py]

stages:
  - Router
  - {agent: Reception, when: topic == 'general'}
  - when: topic != 'general'
    stages:
      - {function: find_order, readOnly: true}  # without an order, it gives the `question` to ask
      - when: not order
        repeat: [{function: AskUser}, {function: find_order, readOnly: true}]
        until: order
        max: 2
        onMax: continue
      - {function: give_up, when: not order, readOnly: true}
      - {agent: Clerk, when: order and (topic == 'order' or refunded)}
      - {function: refund, when: order and topic == 'refund' and not refunded, approve: true}

defaults:
  ai: {temperature: 0}
crew:
  - name: Router
    description: Sorts a customer's message
    definition: |
      Sort the customer's latest message to an online shop.
      refund: they ask to get their money back, or to cancel or return their own order.
      order: anything else about their own order or parcel: where it is, what it cost, a problem with it.
      general: a greeting, thanks, or a question about the shop and its rules.
    signature: message:string -> topic:class "refund, order, general"
  - name: Clerk
    description: Answers from an order's record
    definition: You work at a shop's help desk. Answer the customer in one or two sentences, with only the facts in the order's record. You cannot change an order.
    signature: message:string, order:string -> reply:string
  - name: Reception
    description: Answers questions about the shop
    definition: |
      You work at the help desk of an online kitchen shop. Answer in one or two sentences, with only these facts. If they don't cover a question, say that you don't know.
      The desk is open Monday to Friday, 9:00 to 17:00. Delivery takes 3 to 5 working days and is free. We ship only within the United States. Anything can be returned within 30 days for a full refund.
    signature: message:string -> reply:string
