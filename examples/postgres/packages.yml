packages:
  # In a copy of this project, name the checkout or its git URL.
  - local: ../..
