- name: Ruby
  look: a red cat
  picture: Ruby.png
- name: Bolt
  look: a blue robot
  picture: Bolt.png
- name: Pip
  look: a yellow chick
  picture: Pip.png
- name: Moss
  look: a green frog
  picture: Moss.png
