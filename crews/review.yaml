description: Reviews the git changes in the current folder file by file, sums them up with a critic, and asks before it writes a report.
questions:
  - Review my uncommitted changes.
  - Review the last commit.
  - Review the changes since main.
modules: [crews/functions/review.py]

stages:
  - {function: changed_files, readOnly: true}
  - {function: nothing_to_review, when: not diffs, readOnly: true}
  - when: diffs
    stages:
      - {agent: Reviewer, forEach: diffs, as: diff, concurrency: 4}
      - {function: list_findings, readOnly: true}
      - repeat: [Lead, Critic]
        until: verdict == 'pass'
        max: 3
        onMax: continue  # the report then says what the critic still holds against it
      - {function: draft_report, readOnly: true}
      - {function: AskUser, args: {choices: ["yes", "no"]}}
      - {function: show_report, when: answer == 'no', readOnly: true}
      - {function: write_report, when: answer == 'yes'}

defaults:
  ai: {temperature: 0}
crew:
  - name: Reviewer
    description: Reviews the diff of one file
    definition: You review the diff of one file. Lines with - were removed, and lines with + were added. In one short sentence, name the bug or risk that the change brings in. If it brings in none, say that it looks fine.
    signature: diff:string -> finding:string
  - name: Lead
    description: Sums up the findings
    definition: Sum up a code review in at most two short sentences. Name the worst problem and its file first. Use only the findings, and follow the critique if there is one.
    signature: findings:string, critique?:string -> summary:string
  - name: Critic
    description: Checks the summary against the findings
    definition: Check the summary of a code review against its findings. It passes if it names a real problem from the findings, or if they hold none. Ask to revise it only if it makes something up or leaves out the worst problem.
    signature: findings:string, summary:string -> verdict:class "pass, revise", critique:string "one short sentence"
