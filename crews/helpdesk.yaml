description: A shop's help desk. It routes by a typed output, asks for a missing order number, and needs your approval to refund.
questions:
  - Where is order 1002?
  - My teapot came smashed. I want my money back.
  - How long do I have to return something?
modules: [crews/functions/helpdesk.py]

stages:
  - Router
  - {agent: Reception, when: topic == 'shop_question'}
  - when: topic != 'shop_question'
    stages:
      - {function: find_order, readOnly: true}  # without an order, it gives the `question` to ask
      - when: not order
        repeat: [{function: AskUser}, {function: find_order, readOnly: true}]
        until: order
        max: 2
        onMax: continue
      - {function: give_up, when: not order, readOnly: true}
      - {agent: Clerk, when: order and (topic != 'refund_request' or refunded)}
      - {function: refund, when: order and topic == 'refund_request' and not refunded, approve: true}

defaults:
  ai: {temperature: 0}
crew:
  - name: Router
    description: Sorts a customer's message
    definition: |
      Sort the customer's latest message to an online shop.
      shop_question: a greeting, thanks, or a question about the shop, its rules or its policies.
      order_question: a question about their own order or parcel, or a problem with it.
      refund_status: they ask whether a refund has been paid yet.
      refund_request: only if they tell you to pay their money back, or to cancel or take back their order.
    examples:
      - {message: "How do refunds work here?", topic: shop_question}
      - {message: "Has order 5120 been refunded?", topic: refund_status}
      - {message: "The lid is cracked. Can I get my money back?", topic: refund_request}
      - {message: "Do you deliver on Sundays, and how fast?", topic: shop_question}
      - {message: "Still no package. I don't want a refund, just news.", topic: order_question}
      - {message: "I'd like to send 7731 back.", topic: refund_request}
      - {message: "How much was I charged?", topic: order_question}
      - {message: "Great, thank you!", topic: shop_question}
    signature: message:string -> topic:class "shop_question, order_question, refund_status, refund_request"
  - name: Clerk
    description: Answers from an order's record
    definition: |
      You work at a shop's help desk. Write your reply to the customer in one or two sentences, and do not repeat their message.
      Tell them what the order's record says, and add no other facts. If the item is damaged or wrong, apologise and say that they can ask for a refund.
    signature: message:string, order:string -> reply:string
  - name: Reception
    description: Answers questions about the shop
    definition: |
      You work at the help desk of an online kitchen shop. Answer in one or two sentences, with only these facts. If they don't cover a question, say that you don't know.
      The desk is open Monday to Friday, 9:00 to 17:00. Delivery takes 3 to 5 working days and is free. We ship only within the United States. Anything can be returned within 30 days for a full refund.
    signature: message:string -> reply:string
