# A folder of texts becomes question-and-answer pairs, in a train and a test set that share no document.
#
#   fanmill create examples/documents/job.yaml --simulate --out runs/documents
#   fanmill export runs/documents --split-by split --columns relative_path,question,answer --out pairs.jsonl
seed_id_column: relative_path
random_seed: 7
stages:
  - name: ask
    reshape: {type: chunk, column: content, as: passage, max_chars: 600}
    config:
      seed_config:
        source: {seed_type: file_contents, path: texts, file_pattern: "*.txt"}
      model_configs: &models
        - alias: writer
          provider: openai
          model: gpt-4.1-mini
          inference_parameters: {temperature: 0.7, max_tokens: 400}
      columns:
        - name: questions
          column_type: llm-structured
          model_alias: writer
          prompt: |
            Passage: {{ passage }}

            Write two or three short questions that this passage answers. Each must make sense without the passage.
          output_format:
            type: object
            required: [items]
            additionalProperties: false
            properties:
              items: {type: array, minItems: 2, maxItems: 3, items: {type: string, maxLength: 160}}

  - name: answer
    reshape:
      - {type: explode, column: questions.items, as: question}
      # Before the answers, so that no duplicate is paid for.
      - {type: dedup, columns: [question], method: near}
    config:
      model_configs: *models
      columns:
        - name: answer
          column_type: llm-text
          model_alias: writer
          prompt: |
            Passage: {{ passage }}

            Answer in one sentence, from the passage alone: {{ question }}
      processors:
        - {name: tidy, processor_type: drop_columns, column_names: [questions, source_kind, source_path, file_name]}

  # Last, so that the proportions are those of the rows that were made.
  - name: split
    reshape: {type: split, as: split, fractions: {train: 0.75, test: 0.25}}
