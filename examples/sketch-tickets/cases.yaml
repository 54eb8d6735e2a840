- id: double-charge
  input: {message: I was charged twice in March., plan: free}
  expected: {topic: billing, queue: accounts, reply_within_hours: 48}

- id: site-down
  input: {message: Every page gives error 502., plan: free}
  expected: {topic: outage, queue: on-call, reply_within_hours: 1}
  rule: Whatever goes to the on-call queue gets a reply within 1 hour, on any plan.

- id: strange-invoice
  input: {message: There is an invoice for servers that none of us ordered., plan: business}
  expected: {topic: security}
  tempting: {topic: billing}
  rule: Any sign that someone else has used the account is `security`, even when the message is about money.
